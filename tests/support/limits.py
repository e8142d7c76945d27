from pagestream_page.inputs import Limits
from pagestream_server.settings import Settings

LIMITS = Limits(Settings().max_page_pixels, Settings().render_timeout)
