package jmsq.sql;

/** What the server decides at a send. Times are milliseconds since 1970, and 0 is never. */
public record Stamp(long id, long sentAt, long deliverAt, long expiresAt) {}
