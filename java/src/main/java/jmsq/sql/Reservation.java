package jmsq.sql;

/**
 * A row of jmsq.reserve_ids.
 *
 * @param madeAt the server's time, in milliseconds since 1970
 * @param ttlMs what a message with no time to live gets, or 0
 */
public record Reservation(long firstId, String token, long madeAt, long ttlMs) {}
