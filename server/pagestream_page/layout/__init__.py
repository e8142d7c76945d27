"""Groups words with boxes into blocks, whether a recogniser or a text layer gave them."""
