groups:
  library:
    source:
      type: files
      params: {path: documents, interval: 1s}
    listeners:
      replica:
        type: dbsync
        params: {target: "sqlite:library.db"}
