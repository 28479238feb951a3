package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** What a received message knows of its session. */
public interface Receipt {
  /** A property that is not listed. It reaches the receipt through any wrapper of the message. */
  String PROPERTY = "JMS_java_receipt";

  /** How the transaction ended that a message was delegated to. */
  enum Outcome {
    COMMITTED,
    /** The message is to come again. */
    FAILED,
    /** The session is to settle it after all. */
    UNDECIDED
  }

  /** Gives null for a message that no session of jmsq's has received. */
  static Receipt of(Message message) throws JMSException {
    return message.getObjectProperty(PROPERTY) instanceof Receipt receipt ? receipt : null;
  }

  /** Does what {@link Message#acknowledge} says. */
  void acknowledge() throws JMSException;

  /** Keeps a message whose body cannot be read from being acknowledged automatically. */
  void unreadable(String reason);

  /**
   * Leaves this message to the calling thread's database transaction: the session's own commit no
   * longer settles it. Says whether there was such a transaction, and the message was unsettled. If
   * so, {@link #resolve} must follow.
   */
  boolean delegate() throws JMSException;

  /** Acknowledges a delegated message in that transaction. It throws if that is too late. */
  void acknowledgeInTransaction() throws JMSException;

  void resolve(Outcome outcome);
}
