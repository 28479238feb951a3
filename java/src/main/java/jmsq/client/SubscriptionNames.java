package jmsq.client;

import jakarta.jms.InvalidDestinationException;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import java.util.regex.Pattern;
import jmsq.message.Escapes;

/**
 * Maps JMS's subscription names, which are scoped by client id and durability, into jmsq's one
 * namespace. A durable subscription with no client id keeps its name, so that SQL can share it.
 */
final class SubscriptionNames {
  private static final int MAX_BYTES = 200;
  private static final int KEPT_CHARACTERS = 40; // of four bytes at most, beside a digest of 37
  private static final Pattern SPECIAL = Pattern.compile("[%:*#\\p{Cc}]|^ | $");

  private SubscriptionNames() {}

  static String of(String clientId, String name, boolean durable)
      throws InvalidDestinationException {
    if (name == null || name.isEmpty() || !Escapes.isStorable(name)) {
      throw new InvalidDestinationException(
          "A subscription needs a name, of whole characters other than NUL.");
    }
    String full =
        (clientId == null ? "" : escape(clientId) + ":")
            + escape(name)
            + (durable ? "" : "%nondurable");
    byte[] bytes = full.getBytes(StandardCharsets.UTF_8);
    if (bytes.length <= MAX_BYTES) {
      return full;
    }
    return full.substring(0, full.offsetByCodePoints(0, KEPT_CHARACTERS))
        + "%"
        + UUID.nameUUIDFromBytes(bytes);
  }

  private static String escape(String part) {
    return SPECIAL
        .matcher(part)
        .replaceAll(match -> "%%%02X".formatted((int) match.group().charAt(0)));
  }
}
