schema: main
