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

  /** Whether a property may be one of another broker's, by which the server delays or groups. */
  public boolean hasBrokerHeader() {
    return properties != null && properties.contains("AMQ_");
  }

  private static long length(String text) {
    return text == null ? 0 : text.length();
  }
}
