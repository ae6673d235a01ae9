from ._commands.cli import main

raise SystemExit(main())
