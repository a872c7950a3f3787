cases:
  - name: latest
    prompt: /last-order
    files:
      orders.csv: {generate: csv, columns: {id: {generate: uuid}}}
    expect:
      - equals: {last_line: orders.csv}
      - max_words: 1
