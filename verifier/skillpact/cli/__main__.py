import sys

from skillpact.cli import main

sys.exit(main())
