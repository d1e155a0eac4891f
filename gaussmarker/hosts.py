"""Which network addresses stay on this machine."""

import ipaddress


def is_loopback(host: str) -> bool:
    """For an address or a name, without brackets or a port. Names are not looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
