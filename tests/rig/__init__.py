"""The real server on real SGLang, with small seeded checkpoints in place of Baidu's weights."""
