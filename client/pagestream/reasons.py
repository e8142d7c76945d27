"""Names the reasons that the second reader gives a page, for the server and the commands."""

# The text is not this page's.
MISMATCH = "mismatch"
# The text is whole, but the second reader is sure of another number, or of a word more.
DISPUTED = "disputed"
# The second reader was to check the page, and did not.
BUSY = "unchecked_busy"
ERROR = "unchecked_error"
ILLEGIBLE = "unchecked_illegible"
UNCHECKED = (BUSY, ERROR, ILLEGIBLE)
# How the `detail` of such a page begins. The cause follows.
NOT_CHECKED = "its text was not checked, since "
