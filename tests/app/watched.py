"""The real command, watched. Its first argument is the file in which it notes each host that it calls.

While a file `stall` lies beside that one, no job of a page can write its pictures, or finish.
"""

import sys
import threading
import time
from pathlib import Path

from gaussmarker.cli import main

if __name__ == "__main__":
    hosts = Path(sys.argv[1])
    stall = hosts.with_name("stall")
    with open(hosts, "w", buffering=1) as notes:

        def watch(event, arguments):
            if event in ("socket.getaddrinfo", "socket.gethostbyname"):
                print(arguments[0], file=notes)
            elif event == "socket.connect" and isinstance(arguments[1], tuple):
                print(arguments[1][0], file=notes)
            elif event == "open" and "/made/" in str(arguments[0]):
                while "Pool" in threading.current_thread().name and stall.exists():
                    time.sleep(0.05)

        sys.addaudithook(watch)
        main(sys.argv[2:])
