from dnmetis_orch.base import interrupts


def main() -> None:
    interrupts.catch()  # before the imports, which take a while
    from dnmetis_orch import cli

    cli.main()


if __name__ == "__main__":
    main()
