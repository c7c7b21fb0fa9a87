#!/usr/bin/env python
from hub.main import main

if __name__ == "__main__":
    main()
