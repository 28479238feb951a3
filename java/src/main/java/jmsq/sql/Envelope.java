package jmsq.sql;

import java.util.List;

/**
 * What a sender says about a message and a receiver gets back, as jmsq stores it.
 *
 * @param text a text or JSON body, or null
 * @param bytes a binary body, or null
 * @param properties a flat JSON object, or null
 * @param propertyNames its keys, for a message that is to be sent
 */
public record Envelope(
    String bodyType,
    String text,
    byte[] bytes,
    String properties,
    List<String> propertyNames,
    String correlationId,
    String replyTo,
    String type,
    String groupId,
    Integer groupSeq) {
  private static final int OVERHEAD = 200;

  /** Roughly what it takes in memory and on the wire. */
  public long size() {
    return OVERHEAD
        + length(text)
        + (bytes == null ? 0 : bytes.length)
        + length(properties)
        + length(correlationId)
        + length(type);
  }

  private static long length(String text) {
    return text == null ? 0 : text.length();
  }
}
