"""An XMP packet, edited in place so that what is kept keeps its prefixes and its structure."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.dom import minidom

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "TC260": "http://www.tc260.org.cn/ns/AIGC/1.0/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
}
_PREFIXES = {uri: prefix for prefix, uri in NAMESPACES.items()}
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
# The properties that are lists, and the kind of each.
_LISTS = {
    "dc:creator": "Seq",
    "dc:subject": "Bag",
    "dc:rights": "Alt",
    "dc:title": "Alt",
    "dc:description": "Alt",
}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _text(node: Any) -> str:
    return node.nodeValue or "".join(map(_text, node.childNodes))


class Xmp:
    """Properties are named by their usual prefixes, such as "dc:rights", whatever the packet's are."""

    def __init__(self, packet: bytes | None = None) -> None:
        if packet and b"<!DOCTYPE" in packet:
            raise ValueError("XMP has no document type.")
        self._document: Any = minidom.parseString((packet or _EMPTY).strip(b"\0 \t\r\n"))
        self._root = self._document.getElementsByTagNameNS(RDF, "RDF")[0]

    def _properties(self) -> Iterator[tuple[str, Any, Any]]:
        """The name and the node of each, and the description that holds it."""
        for holder in self._root.childNodes:
            if holder.nodeType != holder.ELEMENT_NODE:
                continue
            for node in [*holder.attributes.values(), *holder.childNodes]:
                if node.namespaceURI not in (None, RDF, "http://www.w3.org/2000/xmlns/"):
                    yield f"{_PREFIXES.get(node.namespaceURI)}:{node.localName}", node, holder

    def get(self, name: str) -> str | None:
        for found, node, _ in self._properties():
            if found == name:
                link = node.nodeType == node.ELEMENT_NODE and node.getAttributeNS(RDF, "resource")
                return link or _text(node).strip()
        return None

    def texts(self) -> list[tuple[str, str]]:
        """Each property's name and XML, in order of name."""
        found = []
        for name, node, _ in self._properties():
            found.append(
                (name, node.nodeValue if node.nodeType == node.ATTRIBUTE_NODE else node.toxml())
            )
        return sorted(found)

    def keep(self, is_kept: Callable[[str, str], bool]) -> None:
        """Remove each property of whose name and text that is not true."""
        for name, node, holder in list(self._properties()):
            if is_kept(name, _text(node)):
                continue
            if node.nodeType == node.ATTRIBUTE_NODE:
                holder.removeAttributeNode(node)
            else:
                holder.removeChild(node)

    def set(self, name: str, values: Sequence[str]) -> None:
        self.keep(lambda found, _: found != name)
        prefix, kind = name.partition(":")[0], _LISTS.get(name)
        holder = self._added(self._root, RDF, "rdf:Description")
        holder.setAttribute("xmlns:rdf", RDF)
        holder.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
        holder.setAttributeNS(RDF, "rdf:about", "")
        node = self._added(holder, NAMESPACES[prefix], name)
        if kind:
            node = self._added(node, RDF, f"rdf:{kind}")
        for value in values if kind in ("Seq", "Bag") else values[:1]:
            item = self._added(node, RDF, "rdf:li") if kind else node
            if kind == "Alt":
                item.setAttribute("xml:lang", "x-default")
            item.appendChild(self._document.createTextNode(_NOT_XML.sub("", value)))

    def _added(self, parent: Any, namespace: str, name: str) -> Any:
        return parent.appendChild(self._document.createElementNS(namespace, name))

    def packet(self) -> bytes:
        """Empty if it has no property."""
        if not any(self._properties()):
            return b""
        start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        return f'{start}{self._document.documentElement.toxml()}<?xpacket end="w"?>'.encode()
