files: src
