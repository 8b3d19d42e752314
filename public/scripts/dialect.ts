import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";

/** Completion offers these, so that a finished keyword is its own best match, and Enter doesn't turn `null` into `nullif()`. */
export const KEYWORDS: string =
  "AND OR NOT NULL IS IN AS LIKE ILIKE BETWEEN CASE WHEN THEN ELSE END TRUE FALSE DISTINCT INTERVAL OVER";
export const QUERY_KEYWORDS: string =
  "SELECT FROM WHERE GROUP BY ALL HAVING QUALIFY ORDER LIMIT JOIN LEFT INNER FULL ASOF ON USING WITH RECURSIVE UNION PIVOT DESC";

/** These are only coloured. A word that is often a column's name, such as `key` or `day`, is left out. */
const OTHER_KEYWORDS: string = `ALTER ANALYZE ANTI ANY ASC BEGIN CAST COLLATE COMMIT CREATE CROSS DELETE DROP ESCAPE EXCEPT
  EXCLUDE EXISTS FILTER FOLLOWING FOR INSERT INTERSECT INTO LAMBDA LATERAL MATERIALIZED NATURAL NULLS OFFSET OUTER PARTITION
  POSITIONAL PRECEDING RENAME REPLACE RIGHT SEMI SET SIMILAR TABLE TEMP TO TRY_CAST UNBOUNDED UNPIVOT UPDATE VALUES WINDOW WITHIN`;

const TYPES: string = `BIGINT BLOB BOOLEAN DATE DECIMAL DOUBLE FLOAT HUGEINT INT INTEGER JSON NUMERIC SMALLINT TEXT TIME TIMESTAMP
  TIMESTAMPTZ TINYINT UUID VARCHAR`;

/** As CodeMirror takes them. It has colours of its own for the constants. */
function words(text: string): string {
  const all = text.toLowerCase().split(/\s+/);
  return all.filter((word) => !["null", "true", "false"].includes(word)).join(" ");
}

export const DuckDB: SQLDialect = SQLDialect.define({
  ...PostgreSQL.spec,
  keywords: words(`${KEYWORDS} ${QUERY_KEYWORDS} ${OTHER_KEYWORDS}`),
  types: words(TYPES),
});
