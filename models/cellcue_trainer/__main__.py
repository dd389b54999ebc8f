"""`python -m cellcue_trainer` is the `cellcue-trainer` command."""

from cellcue_trainer.cli.main import main

if __name__ == "__main__":
    main()
