package jmsq.sql;

/** The arguments of jmsq.subscribe. An unshared, non-durable subscription has no name. */
public record Subscription(
    String topic, String name, boolean durable, boolean shared, String selector) {}
