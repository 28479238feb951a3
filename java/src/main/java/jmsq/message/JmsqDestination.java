package jmsq.message;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.Map;
import javax.naming.Reference;
import javax.naming.Referenceable;
import jmsq.jndi.JmsqObjectFactory;

/** The name of a queue or topic. It is immutable, and says nothing about whether that exists. */
public abstract class JmsqDestination implements Destination, Serializable, Referenceable {
  private static final long serialVersionUID = 1;
  private static final String TEMPORARY_QUEUE = "jmsq.queue.";
  private static final String TEMPORARY_TOPIC = "jmsq.topic.";

  private final String name;
  private final transient Owner owner;

  /** The connection that made a temporary destination. */
  public interface Owner {
    void delete(String name) throws JMSException;
  }

  private JmsqDestination(String name, Owner owner) {
    this.name = name;
    this.owner = owner;
  }

  /** The queue or topic of a name. Only a temporary one that has an owner can be deleted. */
  public static JmsqDestination of(String name, boolean topic, Owner owner) {
    if (name.startsWith(TEMPORARY_QUEUE)) {
      return new JmsqTemporaryQueue(name, owner);
    }
    if (name.startsWith(TEMPORARY_TOPIC)) {
      return new JmsqTemporaryTopic(name, owner);
    }
    return topic ? new JmsqTopic(name, null) : new JmsqQueue(name, null);
  }

  /**
   * The same for a name that the application gave. The server judges it further when it is used.
   */
  public static JmsqDestination named(String name, boolean topic)
      throws InvalidDestinationException {
    if (name == null || name.isEmpty() || !Escapes.isStorable(name)) {
      throw new InvalidDestinationException(
          "A destination needs a name, of whole characters other than NUL.");
    }
    JmsqDestination destination = of(name, topic, null);
    if (destination.isTopic() != topic) {
      throw new InvalidDestinationException(
          "\"" + name + "\" is not a " + (topic ? "topic." : "queue."));
    }
    return destination;
  }

  /** Accepts a destination of any provider, by its name. */
  public static JmsqDestination from(Destination destination) throws JMSException {
    if (destination instanceof JmsqDestination own) {
      return own;
    }
    if (destination instanceof Queue queue) {
      return named(queue.getQueueName(), false);
    }
    if (destination instanceof Topic topic) {
      return named(topic.getTopicName(), true);
    }
    throw new InvalidDestinationException(
        "The destination must be a queue or a topic, and is " + destination + ".");
  }

  public String name() {
    return name;
  }

  public boolean isTopic() {
    return this instanceof Topic;
  }

  public boolean isTemporary() {
    return this instanceof TemporaryQueue || this instanceof TemporaryTopic;
  }

  /** Whether it is a temporary one that was not made here, so that its end cannot be known. */
  public boolean isReplyAddress() {
    return owner == null && isTemporary();
  }

  @Override
  public Reference getReference() {
    return JmsqObjectFactory.referenceTo(this, Map.of(isTopic() ? "topic" : "queue", name));
  }

  /** Deletes a temporary destination. */
  public void delete() throws JMSException {
    if (owner == null) {
      throw new InvalidDestinationException(
          "Delete \"" + name + "\" through the object that its session created.");
    }
    owner.delete(name);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof JmsqDestination that
        && isTopic() == that.isTopic()
        && name.equals(that.name);
  }

  @Override
  public int hashCode() {
    return name.hashCode();
  }

  @Override
  public String toString() {
    return name;
  }

  /** A queue. */
  public static class JmsqQueue extends JmsqDestination implements Queue {
    private static final long serialVersionUID = 1;

    private JmsqQueue(String name, Owner owner) {
      super(name, owner);
    }

    @Override
    public String getQueueName() {
      return name();
    }
  }

  /** A topic, or for a subscriber, a pattern of topics. */
  public static class JmsqTopic extends JmsqDestination implements Topic {
    private static final long serialVersionUID = 1;

    private JmsqTopic(String name, Owner owner) {
      super(name, owner);
    }

    @Override
    public String getTopicName() {
      return name();
    }
  }

  /** A queue that ends with its connection. */
  public static final class JmsqTemporaryQueue extends JmsqQueue implements TemporaryQueue {
    private static final long serialVersionUID = 1;

    private JmsqTemporaryQueue(String name, Owner owner) {
      super(name, owner);
    }
  }

  /** A topic that ends with its connection. */
  public static final class JmsqTemporaryTopic extends JmsqTopic implements TemporaryTopic {
    private static final long serialVersionUID = 1;

    private JmsqTemporaryTopic(String name, Owner owner) {
      super(name, owner);
    }
  }
}
