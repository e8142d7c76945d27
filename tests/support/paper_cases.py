"""What is right for each file of `paper-cases`, as patterns that its Markdown must match."""

import re

_DELIVERIES = [
    "| Route | Driver | Parcels | Miles | Fuel |",
    "| Harbour loop | Okafor | 142 | 61.4 | 18.20 |",
    "| Mill lane | Brandt | 97 | 44.9 | 13.75 |",
    "| North ridge | Silva | 203 | 88.1 | 27.40 |",
    "| Old quarry | Nowak | 58 | 39.6 | 12.05 |",
    "| Station yard | Haddad | 176 | 52.3 | 16.90 |",
    "| West common | Lindqvist | 121 | 70.8 | 21.35 |",
    "| Canal side | Moreau | 84 | 33.2 | 10.60 | Drivers should",
]
_FLOOD = [
    "The flood The river rose during the night",
    "the lower meadow had gone under.",
    "on a sledge. By noon the lane was closed at both ends.",
    "with its chain and padlock in place.",
]
_CONTENTS = {
    "Preface": 5,
    "Choosing a boat": 9,
    "Ropes and knots": 17,
    "Reading the weather": 31,
    "Tides and currents": 48,
    "Mooring for the night": 71,
    "Care of the engine": 104,
    "Laying up for winter": 118,
    "Index": 131,
}

# The phrases come in this order. `signed.pdf` is about an export, and has its test with those.
PHRASES = {
    "capital-i.jpg": [
        "I am writing",
        "week I noticed",
        "and I fear",
        "agree, I will",
        "and I suggest",
        "I shall be away until Sunday, but I can",
    ],
    "decimals.jpg": [
        "| Heading | Spring | Summer | Autumn | Share |",
        "| Heating | -12.5 | -4.1 | 7.3 | 1.1% |",
        "| Lighting | 3.4 | - | -0.7 | -2.4% |",
        "| Cleaning | (41.20) | 18.75 | - | 0.5% |",
        "| Insurance | £310 | -£27 | £1.15 | 11.1% |",
        "| Repairs | €4.70 | -€1.10 | $7.10 | -7.7% |",
        "| Postage | -1 | -7 | 1.1 | -0.1% |",
    ],
    "single-digits.jpg": [
        "| 3 | Back Row | 6 | 1 | 2 | 0 | C |",
        "| 5 | Quiz Kids | 4 | 1 | 4 | 7 | C |",
        "| 7 | No Idea | 0 | 0 | 9 | 3 | A |",
    ],
    "list-numbers.jpg": [
        "1. Check the kitchen. - a) Turn off the urn. - b) Empty the bins. - Glass goes",
        "2. Check the main room. - a) Stack the chairs.",
        "3. Set the alarm",
    ],
    "shaded-rows.tif": _DELIVERIES,
    "white-on-dark.jpg": [
        "Ashgrove Energy",
        "autumn. | Charge | Units | Rate | Cost |",
        "| 45.50 | Please pay 193.06 by the last day of November If you find",
    ],
    "highlighter.jpg": [
        "The deposit of 1,450 pounds is",
        "kitchen without written consent. Either",
        "giving two months of notice, which",
        "the first day of each month. A late",
    ],
    "stamp.jpg": [
        "The order number is 77310 and the delivery date is 18 April. The total price of 1,284.60 "
        "includes carriage and packing. A deposit of 300.00 was received by transfer on 5 April. "
        "The balance of 984.60 is payable to the driver on the day. Please make sure that somebody"
    ],
    "checkboxes.jpg": [
        "[ ] Full plot - [x] Half plot - [ ] Raised bed",
        "[x] Water key - [ ] Shed rental - [x] Compost delivery - [ ] Parking permit",
        "before?",
        "[ ] Yes",
        "[x] No",
        "address?",
        "[x] Yes",
        "[ ] No",
    ],
    "form-ticks.pdf": ["Thursday Sketch Club", "14 October", "[x] Projector", "[ ] Kitchen"],
    "comb-boxes.jpg": [
        *("Surname", "HARTWELL", "Account number", "40719352"),
        *("Branch code", "208416", "Reference", "KT58204"),
    ],
    "dot-leaders.jpg": [part for title, page in _CONTENTS.items() for part in (title, f" {page} ")],
    "dot-matrix.jpg": [
        *("WESTBROOK FEED MERCHANTS", "DELIVERY NOTE 58213", "LAYERS PELLETS 20 KG", "47.60"),
        *("MIXED CORN 25 KG", "23.90", "STRAW BALE", "27.00", "OYSTER GRIT 5 KG", "6.35"),
        *("TOTAL", "104.85"),
    ],
    "photo-shadow.jpg": [f"^{_FLOOD[0]}", *_FLOOD[1:]],
    "photo-perspective.jpg": ["^Weekly delivery summary", *_DELIVERIES],
    "photo-curl.jpg": _FLOOD,
    "spread.jpg": [
        *_FLOOD,
        "The pond shrank to a saucer of green paste",
        "with their heads down",
        "We carted water from the village pump",
        "the first of it to the beans",
    ],
    "mixed-orientation.jpg": [
        "Tear off this slip and show it at the barrier. Resident pass for house number 27. Valid"
    ],
    "inset.pdf": ["HOLLIN ROAD TAXIS", "66190", "43.80"],
}
# These may stand anywhere.
_ANYWHERE = {
    "white-on-dark.jpg": ["Customer number 550917 Bill dated 6 November"],
    "mixed-orientation.jpg": ["Permit number 48261, issued by the county highways office"],
    "form-ticks.pdf": ["[x] Hearing loop", "[ ] Piano"],
}


def missing(name, markdown):
    """The phrases that a reading lacks, or has out of order. One with ^ must begin it."""
    plain = re.sub(r"(?m)\\|^#+ ", "", markdown).translate(str.maketrans("\u2013\u2212", "--"))
    text, at = "^" + " ".join(plain.split()) + " ", 0
    lacking = [phrase for phrase in _ANYWHERE.get(name, ()) if phrase not in text]
    for phrase in PHRASES[name]:
        if phrase in text[at:]:
            at = text.index(phrase, at) + 1
        else:
            lacking.append(phrase)
    return lacking
