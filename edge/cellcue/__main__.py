"""`python -m cellcue` is the `cellcue` command."""

from cellcue.cli.main import main

if __name__ == "__main__":
    main()
