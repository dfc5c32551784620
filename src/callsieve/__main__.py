import sys

from callsieve.cli import main

sys.exit(main())
