"""The short code, such as `7-maple-otter-quilt`, and the proof that two machines both have it.

The number only picks the inviter among those on a network. The words are too few bits to pin a
certificate, so they key SPAKE2, and its key vouches for both certificates.
"""

import hmac
import re
import secrets
from typing import Literal, NamedTuple

# With one guess allowed, a stranger's chance is 1 in 16 million.
_WORD_COUNT = 3
_HIGHEST_NUMBER = 99
_SHAPE = re.compile(r"([0-9]{1,2})((?:-[a-z]{1,16}){2,4})")
WORDS = """
acorn anchor ankle apple apron arrow atlas attic bacon badge bagel bamboo banjo barrel basket
beaver bell bench bike blanket boat book bottle branch brick bridge broom bubble bucket butter
cabin cactus camel candle canoe canyon carpet carrot castle cedar chalk cheese cherry chimney
circus cliff clock cloud clover cobra coffee comet copper corn cotton crab crayon cricket crown
daisy dancer desk diamond dolphin donkey dragon drum duck eagle earth elbow engine fabric falcon
farm feather fence fiddle finger flag flute forest fossil fountain fox frog galaxy garden garlic
ghost ginger glacier glove goat gold grape gravel guitar hammer harp hawk hazel helmet hill honey
horse hotel igloo insect island ivory jacket jaguar jelly jigsaw jungle kettle kitten kiwi koala
ladder lagoon lamp lantern lemon lily lion lizard lobster magnet mango maple marble meadow melon
mirror mitten monkey moon moss muffin napkin needle nest noodle nutmeg ocean olive onion orange
orbit ostrich otter oven owl oyster paddle panda paper parrot peach pebble pencil penguin pepper
piano picnic pigeon pillow pilot pirate pizza planet plum pocket pond potato pretzel pumpkin puppy
puzzle quilt rabbit radio raft rainbow raven ribbon rice river robot rocket rope ruby saddle salad
salmon sandal scarf shadow shark sheep shovel silver sled snail snow sofa spider spoon squid stamp
star stone sugar summer swan table teapot temple tent thunder tiger toast tomato torch tower
tractor trumpet tulip tunnel turtle umbrella unicorn valley velvet village violin volcano waffle
wagon walnut walrus wasp water wheat whistle willow window winter wizard wolf yarn yogurt zebra
zipper
""".split()

Side = Literal["inviter", "joiner"]


class ShortCode(NamedTuple):
    number: int
    words: tuple[str, ...]

    @classmethod
    def new(cls) -> "ShortCode":
        words = secrets.SystemRandom().sample(WORDS, _WORD_COUNT)
        return cls(1 + secrets.randbelow(_HIGHEST_NUMBER), tuple(words))

    @classmethod
    def parse(cls, text: str) -> "ShortCode | None":
        """In any letter case, and with spaces or any dash between the parts."""
        joined = re.sub(r"[\s\u2010-\u2015-]+", "-", text.strip().strip("'\"`.").lower())
        found = _SHAPE.fullmatch(joined)
        return cls(int(found[1]), tuple(found[2].split("-")[1:])) if found else None

    def __str__(self) -> str:
        return "-".join([str(self.number), *self.words])


class KeyAgreement:
    """One side of SPAKE2. It can be finished once, which is the one guess."""

    def __init__(self, code: ShortCode, side: Side) -> None:
        import spake2  # Only a pairing needs it, and it is slow to load.

        kind = spake2.SPAKE2_A if side == "joiner" else spake2.SPAKE2_B
        self._spake = kind(str(code).encode(), idA=b"ygg joiner", idB=b"ygg inviter")
        self.message: bytes = self._spake.start()

    def proofs(self, theirs: bytes, inviter: str, joiner: str) -> dict[Side, bytes]:
        """What each side must show, given the two fingerprints as this side sees them."""
        try:
            key = self._spake.finish(theirs)
        except Exception:  # The package has no one class for a bad message. None may match.
            key = secrets.token_bytes(32)
        sides: tuple[Side, ...] = ("inviter", "joiner")
        return {
            side: hmac.digest(key, f"{side} {inviter} {joiner}".encode(), "sha256")
            for side in sides
        }
