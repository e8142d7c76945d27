"""What our scheduler hooks tell the driver."""

from typing import NamedTuple

# The key in a response's `meta_info`, which holds a `Report` for each token.
REPORT = "pagestream_report"
# Methods that our hook adds to SGLang's scheduler RPC.
USAGE_RPC = "pagestream_usage"
IS_WRITING_RPC = "pagestream_is_writing"


class Report(NamedTuple):
    kv_tokens: int
    # The whole tail was spliced in, and no retraction has dropped it since. SGLang's own count of
    # forced tokens proves neither.
    carried: bool
