"""English synonyms and everyday words, which a small store has too little text to learn."""

from ygg.search.analysis import stem

_SYNONYMS = """
directory folder dir, subdirectory subfolder subdir, delete remove erase, show display print,
create make, find search locate, run execute, start launch, stop terminate kill, change modify,
bug defect, error failure exception, upgrade update bump, configuration config setting,
repository repo, database db, documentation doc, environment env, application app,
authentication auth, dependency dep, argument parameter param arg, option flag, package pkg,
temporary temp tmp, production prod, kubernetes k8s, javascript js, typescript ts,
postgresql postgres,
image picture photo, large big, larger bigger greater, smaller less, entire whole, maximum max,
minimum min, message msg, information info, library lib, symlink symbolic, save store, check verify,
zero 0, one 1, two 2, three 3, four 4, five 5, six 6, seven 7, eight 8, nine 9, ten 10
"""
# The words of any conversation about any work.
_EVERYDAY = """
able actually add agree ahead almost already alright always another answer anything anyway apply
approach ask away back bad begin best better big bit break bring call care carry case change check
choose clean clear close code come comment commit compute confident continue correct couple create
day describe description detail diff different done easy edit either else end enough even ever every
everything everywhere exactly example explain fail far fast feel file find fine finish first fix
focus follow forget function generate get give go going good got great guess happen hello help
helper hi hold idea implement improve instead issue keep know last later leave left less let like
line little long look lot made make many matter maybe mean mind minute moment move much name need
never new next nice nothing number off ok okay old one open option otherwise out over part perfect
perfectly pick place plan point possible probably problem proceed push put question quick quickly
quite rather read ready really redo refactor remove rename rest result revert review right run said
say second see seem set short shorter show simple simpler simply since small something soon sorry
sound start step still stop stuff suggest summarize summary sure take talk task tell ten test text
thank thing think third thought three time title today tomorrow try turn two understand undo update
use version wait want way week well whatever whichever without word work write wrong yeah year yes
yesterday yet
"""

_GROUPS = [list(map(stem, group.split())) for group in _SYNONYMS.split(",")]
SYNONYMS = {
    term: [other for other in group if other != term] for group in _GROUPS for term in group
}
EVERYDAY = frozenset(map(stem, _EVERYDAY.split()))
