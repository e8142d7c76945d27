import os
from pathlib import Path
import numpy as np, yaml
from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Grey, resized
from pagestream_page.ocr import ctc
from pagestream_page.runtime import Model
E = lambda n, d: float(os.environ.get(n, d))
class PpOcr:
    def __init__(self, file):
        self._model = Model(file)
        self._characters = ["", *yaml.load((file.parent / "inference.yml").read_bytes(), yaml.CBaseLoader)["PostProcess"]["character_dict"], " "]
        self.above, self.beside, self.squeeze = E("PA", .12), E("PB", .2), E("PS", 1)
    def read(self, image):
        h = len(image)
        above, beside = (max(round(m * h), 1) for m in (self.above, self.beside))
        padded = np.pad(image, [(above, above), (beside, beside)], constant_values=255)
        line = resized(padded, max(round(padded.shape[1] * 6 / len(padded) * self.squeeze), 2) * 8, 48)
        p = self._model(np.repeat((line * np.float32(2 / 255) - 1)[None, None], 3, axis=1))[0]
        step = padded.shape[1] / len(p)
        return [Word("".join(self._characters[l] for l in s.labels), Rect(s.first * step - beside - h / 8, 0, (s.last + 1) * step - beside + h / 8, h), s.confidence) for s in ctc.best_path(p, 0, len(self._characters) - 1)]
