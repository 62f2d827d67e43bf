from phasepoint.cli import main

raise SystemExit(main())
