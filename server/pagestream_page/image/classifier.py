"""Finds the file of the model that tells which way up a page is."""

from pathlib import Path

from pagestream_server.errors import StartupError

REPOSITORY = "PaddlePaddle/PP-LCNet_x1_0_doc_ori_onnx"
_FILE = "inference.onnx"
_ADVICE = f"give --orientation-model a folder with the {_FILE} of {REPOSITORY}, or `auto`"


def _checked(model: Path) -> Path:
    from pagestream_page.image import orientation

    try:
        orientation.check(model)
    except Exception as error:
        # ONNX Runtime's errors share no narrower class.
        cause = str(error).partition("\n")[0] if model.exists() else "there is no such file"
        raise StartupError(f"cannot use {model} to turn pages ({cause}); {_ADVICE}") from None
    return model


def named(choice: str) -> Path:
    """Return the file of the model that the user gave as a file or a folder.

    It raises StartupError if the model cannot be used.
    """
    path = Path(choice).absolute()
    return _checked(path / _FILE if path.is_dir() else path)
