"""Install the node pack from a clone, or upgrade it. Run this with the Python that runs ComfyUI.

The pack's own code goes into ComfyUI's `custom_nodes`, so that pip does not add what the rest of
the suite needs. Keys and the ledger lie elsewhere, and are never replaced.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

PACK = Path(__file__).resolve().parent
CLONE = PACK.parents[1]
KEPT = "gaussmarker", "gaussmarker_comfyui"
LOADER = '''"""Written by gaussmarker's installer, which replaces this folder when it is run again."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("lib")))

from gaussmarker_comfyui.nodes import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS
'''


def requirements() -> list[str]:
    """Other nodes may have brought another build of OpenCV, and two would overwrite each other."""
    lines = (PACK / "requirements.txt").read_text().splitlines()
    wanted = [line for line in lines if not line.startswith("#")]
    return [line for line in wanted if not (line.startswith("opencv") and find_spec("cv2"))]


def _pip_install(*arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "install", *arguments]).returncode:
        sys.exit("pip failed, for the reason above; mend that, and run this again.")


def _place(target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parents[1]) as scratch:
        library = Path(scratch, "new", "lib")
        _pip_install("--no-deps", "--no-compile", "--target", library, CLONE)
        for folder in library.iterdir():
            if folder.name not in KEPT and folder.suffix != ".dist-info":
                shutil.rmtree(folder)
        library.with_name("__init__.py").write_text(LOADER)
        if target.exists():
            target.rename(Path(scratch, "old"))
        library.parent.rename(target)


def install(comfyui: Path) -> None:
    target = comfyui / "custom_nodes" / "gaussmarker-nodes"
    if not target.parent.is_dir():
        sys.exit(f"{comfyui} has no custom_nodes; give ComfyUI's own folder.")
    if not find_spec("torch"):
        sys.exit(f"{sys.executable} has no torch; run this with the Python that runs ComfyUI.")
    if target.exists() and not set(os.listdir(target)) <= {"__init__.py", "__pycache__", "lib"}:
        sys.exit(f"{target} holds files that are not the pack's; move them away.")
    _pip_install(*requirements())
    _place(target)
    sys.path.insert(0, str(target / "lib"))
    from gaussmarker import Key
    from gaussmarker_comfyui.home import CURRENT_KEY, folder_in

    keyfile = folder_in(comfyui) / CURRENT_KEY
    if not keyfile.exists():
        keyfile.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        Key.generate().save(keyfile)
        print(f"Made the key {keyfile}. Back it up: a mark cannot be found without it.")
    print("The nodes are installed. Restart ComfyUI to use them.")


if __name__ == "__main__":
    sys.path[:] = [each for each in sys.path if Path(each) != PACK]  # Its modules are a package's.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comfyui", type=Path, help="ComfyUI's folder, which holds custom_nodes.")
    install(parser.parse_args().comfyui.expanduser().resolve())
