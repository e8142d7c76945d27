"""SGLang's "external model package". Naming one stops it importing every model it has at start."""
