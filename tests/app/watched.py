"""The real command, noting each host that it looks up or connects to. The first argument is where."""

import sys

from gaussmarker.cli import main

if __name__ == "__main__":
    with open(sys.argv[1], "w", buffering=1) as notes:

        def note(event, arguments):
            if event in ("socket.getaddrinfo", "socket.gethostbyname"):
                print(arguments[0], file=notes)
            elif event == "socket.connect" and isinstance(arguments[1], tuple):
                print(arguments[1][0], file=notes)

        sys.addaudithook(note)
        main(sys.argv[2:])
