"""The loader and the reader, in the real LangChain and LlamaIndex."""

import pytest

import pagestream

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("integrations")]
HEADINGS = ["Harbour Light Inspection", "Parts to Order"]


def test_a_loaded_document_has_its_fields_after_its_session_is_gone(real, papers):
    invoice, _ = pagestream.load(papers, server=real.address)
    assert (invoice.fields()["total"].value, invoice.fields()["number"].page) == (120, 1)
    assert any(check.passed and "total" in check.fields for check in invoice.checks)
    with pytest.raises(pagestream.PagestreamError, match="text model"):
        invoice.fields({"type": "object", "properties": {"ship": {"type": "string"}}})


async def test_langchain_stores_and_finds_a_chunk(real, papers):
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore

    from pagestream.integrations.langchain import PagestreamLoader

    loader = PagestreamLoader(papers, server=real.address)
    documents = loader.load()
    assert documents == await loader.aload()
    store = InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=8))
    [found] = store.similarity_search(documents[-1].page_content, k=1)
    assert "| Glass pane | 2 | 84.00 |" in found.page_content
    source = str(papers / "letter.pdf")
    assert found.metadata == {
        "source": source,
        "pages": [2],
        "headings": HEADINGS,
        "flagged": False,
    }


def test_the_loader_reads_a_file_only_when_it_is_nearly_needed(real, papers):
    from pagestream.integrations.langchain import PagestreamLoader

    paths = [papers / "invoice.pdf", papers / "later.pdf"]
    chunks = PagestreamLoader(paths, server=real.address, jobs=1).lazy_load()
    assert "Harbour Supplies" in next(chunks).page_content
    (papers / "letter.pdf").rename(papers / "later.pdf")
    assert list(chunks)[-1].metadata["headings"] == HEADINGS


def test_llama_index_reads_a_directory_with_it(real, papers):
    from llama_index.core import SimpleDirectoryReader
    from llama_index.core.schema import MetadataMode

    from pagestream.integrations.llama_index import PagestreamReader

    reader = PagestreamReader(server=real.address)
    directory = SimpleDirectoryReader(papers, file_extractor={".pdf": reader}, raise_on_error=True)
    documents = directory.load_data()
    assert [one.text for one in documents] == [one.text for one in reader.load_data(papers)]
    last = documents[-1]
    assert (last.metadata["file_name"], last.metadata["pages"]) == ("letter.pdf", [2])
    embedded = last.get_content(MetadataMode.EMBED)
    assert HEADINGS[0] in embedded
    assert "flagged" not in embedded
