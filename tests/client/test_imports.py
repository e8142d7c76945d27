"""What starts often imports only what it needs."""

import subprocess
import sys

import pytest

import pagestream
from pagestream.cli.main import cli


def imported_by(code):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_the_messages_and_labels_come_without_grpc_or_asyncio():
    modules = imported_by("import pagestream.v1.document_pb2, pagestream.labels")
    assert not modules & {"grpc", "asyncio"}


def test_read_imports_no_other_command_and_no_library_of_theirs():
    call = "cli(['read', '--help'], standalone_mode=False)"
    modules = imported_by(f"from pagestream.cli.main import cli; {call}")
    commands = {name for name in modules if name.startswith("pagestream.cli.commands.")}
    assert commands == {"pagestream.cli.commands.read"}
    assert not modules & {"rich", "natsort", "rapidfuzz", "tenacity", "fastapi", "sqlite3"}


def test_the_sdk_and_load_import_no_library_of_an_integration():
    modules = imported_by("from pagestream import *")
    assert "pagestream.loading.loader" in modules
    libraries = {"langchain_core", "llama_index", "mcp", "ocrmypdf", "docx", "PIL", "IPython"}
    assert not modules & libraries


def test_each_command_is_listed_under_its_own_name():
    assert [command.name for command in cli.commands.values()] == list(cli.commands)


def test_every_name_of_the_sdk_can_be_imported_and_no_other():
    names = {}
    exec("from pagestream import *", names)
    assert set(pagestream.__all__) <= names.keys() & set(dir(pagestream))
    assert names["Session"].__module__ == "pagestream.sync"
    with pytest.raises(AttributeError, match="Sesion"):
        _ = pagestream.Sesion
