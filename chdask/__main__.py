"""`python -m chdask`."""

from chdask.cli import main

if __name__ == "__main__":
    main()
