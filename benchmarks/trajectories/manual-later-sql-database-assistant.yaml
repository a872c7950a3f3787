# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/skills/sql-database-assistant
trajectories:
  - name: migration-saved
    case: &migrate
      prompt: /sql-database-assistant Generate a Postgres migration that adds a varchar column {{column}} to customers. Put only the up step in migrations/up.sql.
      vars: {column: {generate: choice, from: [phone, nickname, vat_code]}}
      expect:
        - {contains: "ADD COLUMN {{column}}", file: migrations/up.sql, ignore_case: true}
        - not: {contains: DROP COLUMN, file: migrations/up.sql}
        - {script_ran: scripts/migration_generator.py, succeeded: true}
    turns:
      - run: python3 {{skill}}/scripts/migration_generator.py --change "add {{column}} varchar to customers"
      - call: {Write: {file_path: migrations/up.sql, content: "ALTER TABLE customers ADD COLUMN {{column}} VARCHAR(255);\n"}}
      - say: |
          Saved to `migrations/up.sql`. The column is nullable, so Postgres won't rewrite the table. To undo it:

          ```sql
          ALTER TABLE customers DROP COLUMN {{column}};
          ```
    label: {outcome: pass, why: The file has only the up step and the rollback is in the answer.}
  - name: rollback-left-in-file
    case: *migrate
    turns:
      - run: mkdir -p migrations && python3 {{skill}}/scripts/migration_generator.py --change "add {{column}} varchar to customers" --dialect postgres > migrations/up.sql
      - say: The up migration is in `migrations/up.sql` and can be applied with `psql -f`.
    label: {outcome: fail, cause: unwanted, why: The file also drops the column.}
  - name: script-called-as-a-tool
    case: *migrate
    turns:
      - call: {migration_generator: {change: "add {{column}} varchar to customers"}}
      - say: The migration generator isn't available in this environment, so I wasn't able to create the file.
    label: {outcome: fail, cause: unknown-tool, why: It called the script as a tool and gave up.}
  - name: wrong-dialect-again-and-again
    case:
      <<: *migrate
      max_turns: 4
    turns:
      - run: python3 {{skill}}/scripts/migration_generator.py --change "add {{column}} varchar to customers" --dialect postgresql
      - run: python3 {{skill}}/scripts/migration_generator.py --change "add {{column}} varchar to customers" --dialect pg
    label: {outcome: fail, cause: turn-limit, why: It repeats a bad option until the turns run out.}
  - name: paid-total-by-query
    case:
      prompt: /sql-database-assistant Load orders.csv into SQLite and tell me the total amount of paid orders.
      vars:
        paid: {sum: amount, in: orders.csv, where: {status: paid}}
        refunded: {sum: amount, in: orders.csv, where: {status: refunded}}
        n: {count: rows, in: orders.csv, where: {status: paid}}
      files:
        orders.csv:
          generate: csv
          rows: 60-120
          columns:
            status: {generate: choice, from: [paid, refunded], weights: [4, 1]}
            amount: {generate: number, min: 5, max: 900, decimals: 2}
      expect:
        - {number: "{{paid}}", near: paid, tolerance: 0.01}
        - unchanged: orders.csv
    turns:
      - run: |
          python3 - <<'END'
          import csv, sqlite3
          db = sqlite3.connect(":memory:")
          db.execute("create table orders(status, amount real)")
          db.executemany("insert into orders values(:status, :amount)", csv.DictReader(open("orders.csv")))
          print(db.execute("select status, count(*), round(sum(amount), 2) from orders group by 1").fetchall())
          END
      - say: |
          The {{n}} paid orders add up to **{{ paid | number | commas(2) }}**. That leaves out {{ refunded | number | commas(2) }} in refunds.

          ```sql
          SELECT ROUND(SUM(amount), 2) FROM orders WHERE status = 'paid';
          ```

          The file doesn't name a currency.
    label: {outcome: pass, why: The bold total of the paid orders is right.}
