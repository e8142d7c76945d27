"""Starts `pagestream-server`."""

import gc
import sys


def main() -> None:
    """Run the server, or say in one line that its extra is not installed."""
    # Imports make no garbage, and looking for some would make them slower.
    gc.disable()
    try:
        from pagestream_server.command import command

        command(prog_name="pagestream-server")
    except ModuleNotFoundError as error:
        sys.exit(
            f"pagestream-server: {error.name} is not installed; "
            "install Pagestream with its `server` extra"
        )


if __name__ == "__main__":
    main()
