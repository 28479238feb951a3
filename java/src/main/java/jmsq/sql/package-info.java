/** Internal: JDBC connections, every SQL statement, and the meaning of each SQLSTATE. */
package jmsq.sql;
