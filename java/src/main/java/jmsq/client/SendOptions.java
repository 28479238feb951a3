package jmsq.client;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jmsq.message.JmsqDestination;
import jmsq.sql.Dispatch;

/** How a producer sends. It is immutable, and what its methods give has been checked. */
record SendOptions(int deliveryMode, int priority, long timeToLive, long deliveryDelay) {
  static final SendOptions DEFAULT =
      new SendOptions(
          Message.DEFAULT_DELIVERY_MODE,
          Message.DEFAULT_PRIORITY,
          Message.DEFAULT_TIME_TO_LIVE,
          Message.DEFAULT_DELIVERY_DELAY);
  private static final int HIGHEST_PRIORITY = 9;

  /** The server's limit, some 250,000 years. Programs give Long.MAX_VALUE to mean as much. */
  private static final long LONGEST_MS = 8_000_000_000_000_000L;

  SendOptions withDeliveryMode(int mode) throws JMSException {
    if (mode != DeliveryMode.PERSISTENT && mode != DeliveryMode.NON_PERSISTENT) {
      throw new JMSException(
          "Delivery mode "
              + mode
              + " is not known. Use DeliveryMode.PERSISTENT or NON_PERSISTENT.");
    }
    return new SendOptions(mode, priority, timeToLive, deliveryDelay);
  }

  SendOptions withPriority(int value) throws JMSException {
    if (value < 0 || value > HIGHEST_PRIORITY) {
      throw new JMSException(
          "Priority " + value + " is out of range. Use 0 (lowest) to 9 (highest).");
    }
    return new SendOptions(deliveryMode, value, timeToLive, deliveryDelay);
  }

  SendOptions withTimeToLive(long ms) throws JMSException {
    return new SendOptions(deliveryMode, priority, duration(ms, "time to live"), deliveryDelay);
  }

  SendOptions withDeliveryDelay(long ms) throws JMSException {
    return new SendOptions(deliveryMode, priority, timeToLive, duration(ms, "delivery delay"));
  }

  Dispatch to(JmsqDestination destination) {
    return new Dispatch(
        destination.name(),
        destination.isTopic(),
        destination.isTemporary(),
        destination.isReplyAddress(),
        deliveryMode == DeliveryMode.PERSISTENT,
        priority,
        Math.min(timeToLive, LONGEST_MS),
        deliveryDelay);
  }

  private static long duration(long ms, String what) throws JMSException {
    if (ms < 0) {
      throw new JMSException("A " + what + " of " + ms + " ms is negative. Use 0 for none.");
    }
    return ms;
  }
}
