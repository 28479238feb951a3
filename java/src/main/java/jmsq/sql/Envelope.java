package jmsq.sql;

/**
 * What a sender says about a message and a receiver gets back, as jmsq stores it.
 *
 * @param text a text or JSON body, or null
 * @param bytes a binary body, or null
 * @param properties a flat JSON object, or null
 */
public record Envelope(
    String bodyType,
    String text,
    byte[] bytes,
    String properties,
    String correlationId,
    String replyTo,
    String type,
    String groupId,
    Integer groupSeq) {}
