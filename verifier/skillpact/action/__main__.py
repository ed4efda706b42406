import sys

from skillpact.action.step import main

sys.exit(main())
