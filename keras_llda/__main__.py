import sys

from keras_llda.cli.main import main

sys.exit(main())
