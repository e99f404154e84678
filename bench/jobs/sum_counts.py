"""A reducer as people write one."""

import sys
from itertools import groupby
from operator import itemgetter

for word, pairs in groupby((line.split(b"\t") for line in sys.stdin.buffer), itemgetter(0)):
    sys.stdout.buffer.write(b"%s\t%d\n" % (word, sum(int(count) for _, count in pairs)))
