"""`pagestream-server`. Render processes import this module too, so it imports nothing itself."""


def main() -> None:
    from pagestream_server.command import command

    command(prog_name="pagestream-server")


if __name__ == "__main__":
    main()
