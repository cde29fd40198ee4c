"""`python -m lewis_harness` is the `lewis` command."""

from lewis_harness.cli import main

if __name__ == "__main__":
    main()
