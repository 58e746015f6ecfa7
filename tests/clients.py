"""Uses packages that depend on CRFsuite's bindings, and prints all that they answer as JSON.

With the argument `ours`, the drop-ins are installed first. All inputs are synthetic.
"""

import json
import os
import random
import sys
import warnings

if sys.argv[1] == "ours":
    import aitken.compat

    aitken.compat.install()

import eli5
import probablepeople
import pycrfsuite
import sklearn_crfsuite
import usaddress
from nltk.tag import CRFTagger
from parserator import training
from pyvi import ViPosTagger, ViTokenizer, ViUtils

# NLTK keeps models only in its folders of data.
os.environ["NLTK_DATA"] = os.getcwd()

rng = random.Random(0)
WORDS = {
    "n": "1|12|350|4501|10250|221B|12-14|7 1/2|N6W23001|0",
    "dir": "N|S.|East|NW|sw|North|",
    "street": "Main|Oak|5th|Martin Luther King Jr|Lake Shore|Cañon|O'Farrell|Route 66|Broadway|A",
    "type": "St|Street|Ave.|Blvd|Rd|Ct|Hwy|Pkwy|Loop|",
    "unit": "Apt 4|Suite 200|#3B|Fl 2|Unit C|Bldg 7 Rm 12||",
    "city": "Chicago|New York|San José|St. Paul|Winston-Salem|Salt Lake City|Washington",
    "state": "IL|NY|CA|Minn.|North Carolina|ut|D.C.|",
    "zip": "60601|10001-2345|95112|02134|",
    "title": "Mr.|Mrs|Dr.|Rev|Hon.|||",
    "first": "John|Mary|José|Wei|Abdul|Zoë|J.|Mary-Kate|Bob|Li|Chris|Taylor",
    "middle": 'A.|Lee|"Buddy"|(Peg)|van|de la|||',
    "last": "Smith|O'Brien|García|Nguyen|Smith-Jones|King|St. John|McDonald|Li|Baker",
    "suffix": "Jr.|III|PhD|M.D.|Esq|||",
    "firm": "Inc.|LLC|& Sons|Bank of America|Holdings Co|Trust|Ltd",
    "vi": "Trường đại học|bách khoa|Hà Nội|tôi|yêu|Việt Nam|học sinh|đi học|năm 2016|rất|đẹp|,|và",
}
ADDRESSES = [
    "{n} {dir} {street} {type} {unit}, {city}, {state} {zip}",
    "{n} {street} {type} {city} {state}",
    "PO Box {n}, {city} {state} {zip}",
    "{street} {type} & {dir} {street} {type}, {city}",
    "{first} {last}, {unit} {n} {street} {type} {dir} {zip}",
    "RR {n} Box {n} {city}",
    "{zip} {type} {unit} {n} {state}",
]
NAMES = [
    "{title} {first} {middle} {last} {suffix}",
    "{last}, {first} {middle}",
    "{first} and {first} {last}",
    "{last} {firm}",
    "{city} {street} {firm} c/o {first} {last}",
]


def varied(forms, count):
    texts = {}
    while len(texts) < count:
        parts = (part.partition("}") for part in rng.choice(forms).split("{"))
        text = "".join(
            rng.choice(WORDS[key].split("|")) + rest if end else key for key, end, rest in parts
        )
        texts[rng.choice([str, str, str.upper, str.lower])(text)] = None
    return list(texts)


def nltk_tags(addresses):
    tagger = CRFTagger(training_opt={"c2": 0.1, "feature.minfreq": 0})
    tagger.train([usaddress.parse(text) for text in addresses[:200]], "nltk.model")
    return tagger.tag_sents([usaddress.tokenize(text) for text in addresses[200:400]])


def parserator_tags(addresses):
    examples = [(text, usaddress.parse(text)) for text in addresses[:200]]
    params = {"c1": 0.1, "c2": 0.01, "feature.minfreq": 0}
    training.trainModel(examples, usaddress, "parserator.crfsuite", params)
    tagger = pycrfsuite.Tagger()
    tagger.open("parserator.crfsuite")
    tokens = [usaddress.tokenize(text) for text in addresses[200:400]]
    return [list(zip(t, tagger.tag(usaddress.tokens2features(t)), strict=True)) for t in tokens]


def explanation(addresses):
    parsed = [usaddress.parse(text) for text in addresses[:100]]
    x = [[{"word": word} for word, _ in address] for address in parsed]
    crf = sklearn_crfsuite.CRF().fit(x, [[label for _, label in address] for address in parsed])
    explained = eli5.explain_weights(crf, top=1000)
    assert "word:" in eli5.format_as_text(explained)
    return {
        f"{target.target} {feature.feature}": feature.weight
        for target in explained.targets
        for feature in target.feature_weights.pos + target.feature_weights.neg
    }


def marginals(addresses):
    for text in addresses:
        usaddress.TAGGER.set(usaddress.tokens2features(usaddress.tokenize(text)))
        yield [usaddress.TAGGER.marginal(label, 0) for label in usaddress.TAGGER.labels()]


warnings.simplefilter("error")
addresses, names = varied(ADDRESSES, 2000), varied(NAMES, 2000)
sentences = varied(["{vi} {vi} {vi} {vi} {vi} {n} {vi}."], 100)
answers = {
    "modules": [pycrfsuite.__name__, sklearn_crfsuite.__name__],
    "usaddress": [usaddress.parse(text) for text in addresses],
    "marginals": list(marginals(addresses[:300])),
    "probablepeople": [
        probablepeople.parse(text, kind)
        for text, kind in zip(names, [None, None, "person", "company"] * 500, strict=True)
    ],
    "pyvi": [
        [words, ViPosTagger.postagging(words), ViUtils.add_accents(plain)]
        for text in sentences
        for words, plain in [(ViTokenizer.tokenize(text), ViUtils.remove_accents(text).decode())]
    ],
    "nltk": nltk_tags(addresses),
    "parserator": parserator_tags(addresses),
    "eli5": explanation(addresses),
}
print(json.dumps(answers, default=list))
