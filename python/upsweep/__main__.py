import sys

from upsweep.cli import main

sys.exit(main())
