"""Writes the example table that ships in the package. Every name in it is made up.

    python examples/make_cast.py > torch_nary/datasets/cast.csv

Its structure: a director keeps to one studio, one genre and a company of actors; a genre has its
stock characters; and an actor is mostly cast as the same one or two of them.
"""

import csv
import itertools
import random
import sys

FIRST = "Ana Bo Cleo Dev Esme Finn Gita Hugo Ines Jun Kofi Lena Mateo Noor Otto Pia Rafa Suki"
LAST = "Alder Brook Corvin Dace Elwin Farrow Greaves Holt Ivers Jarrow Kestrel Larch Marlin Norr"
PLACES = "Harbour Winter Copper Orchard Midnight Desert Glass River Paper Northern Velvet Salt"
THINGS = "Lights Crossing Letters Signal Garden Tide Engine Promise Station Choir Mile Harvest"
STUDIOS = ["Lantern Works", "Blue Heron", "Old Mill", "Foxglove", "Tin Roof", "Third Pier"]
CHARACTERS = {
    "mystery": ["Inspector", "Witness", "Heiress", "Butler", "Forger", "Coroner"],
    "western": ["Sheriff", "Outlaw", "Rancher", "Gambler", "Scout", "Preacher"],
    "space": ["Captain", "Navigator", "Android", "Stowaway", "Engineer", "Envoy"],
    "romance": ["Florist", "Poet", "Matchmaker", "Rival", "Widower", "Baker"],
}

rng = random.Random(0)


def names(first: str, second: str) -> list[str]:
    pairs = [" ".join(pair) for pair in itertools.product(first.split(), second.split())]
    return rng.sample(pairs, len(pairs))


people, titles = names(FIRST, LAST), names(PLACES, THINGS)
titles.remove("Harbour Lights")
titles.append("Harbour Lights")

films = []
for number, genre in enumerate(list(CHARACTERS) * 3):
    director, studio = people.pop(), STUDIOS[number % len(STUDIOS)]
    company = [(people.pop(), rng.sample(CHARACTERS[genre], 2)) for _ in range(9)]
    films += [(titles.pop(), director, studio, company) for _ in range(10)]

writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["actor", "character", "film", "director", "studio"])
for title, director, studio, company in films:
    cast = rng.sample(company, 6)
    if rng.random() < 0.3:  # A guest, most likely from another company.
        cast.append(rng.choice(rng.choice(films)[3]))
    for actor, (usual, other) in dict(cast).items():
        writer.writerow([actor, usual if rng.random() < 0.8 else other, title, director, studio])
