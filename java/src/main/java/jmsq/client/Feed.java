package jmsq.client;

import java.util.ArrayDeque;
import java.util.Deque;

/** What one consumer asks the server for, and what it has taken ahead of time. */
final class Feed {
  final Source source;

  /** The selector for each receive. A subscription has applied its own at the publish. */
  final String selector;

  // Guarded by the session's holdings.
  final Deque<Delivery> ahead = new ArrayDeque<>();
  long takenAt;

  Feed(Source source, String selector) {
    this.source = source;
    this.selector = source.subscription == null ? selector : null;
  }
}
