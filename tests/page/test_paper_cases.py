"""Each kind of ordinary paper is read right. Tesseract's models alone may flag dotted print."""

import pytest

from pagestream.v1 import document_pb2 as pb
from tests.support import paper_cases as cases
from tests.support.recognizers import result


@pytest.mark.slow
@pytest.mark.parametrize("recognizer", ["tesseract", "auto"])
@pytest.mark.parametrize("name", cases.PHRASES)
def test_a_case_is_right(paper_cases, name, recognizer):
    page = result(paper_cases / name, recognizer)
    if (name, recognizer) == ("dot-matrix.jpg", "tesseract"):
        assert page.status == pb.PAGE_STATUS_SUSPECT
    else:
        assert cases.missing(name, page.markdown) == []
        assert page.status == pb.PAGE_STATUS_OK
