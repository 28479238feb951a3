package jmsq.client;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import jmsq.sql.Stored;

/** A message that a session has taken. It keeps the content only until that is handed over. */
final class Delivery {
  final Source source;
  final String receipt;
  private Stored message;

  Delivery(Source source, Stored message) {
    this.source = source;
    this.receipt = message.receipt();
    this.message = message;
  }

  boolean hasExpired() {
    long expiresAt = message.stamp().expiresAt();
    return expiresAt != 0 && expiresAt <= System.currentTimeMillis();
  }

  Stored handOver() {
    Stored content = message;
    message = null;
    return content;
  }

  /** Leaves out those that went with a temporary destination that the application has deleted. */
  static List<String> receipts(Collection<Delivery> deliveries) {
    List<String> receipts = new ArrayList<>(deliveries.size());
    for (Delivery delivery : deliveries) {
      if (!delivery.source.isDeleted()) {
        receipts.add(delivery.receipt);
      }
    }
    return receipts;
  }
}
