package jmsq.message;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.Base64;
import java.util.Enumeration;

/** Copies another provider's message, through the standard's interfaces. */
final class ForeignMessages {
  private ForeignMessages() {}

  static JmsqMessage copy(Message foreign) throws JMSException {
    JmsqMessage copy = copyBody(foreign);
    copy.setJMSCorrelationID(foreign.getJMSCorrelationID());
    copy.setJMSReplyTo(foreign.getJMSReplyTo());
    copy.setJMSType(foreign.getJMSType());
    for (Enumeration<?> names = foreign.getPropertyNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      copy.setObjectProperty(name, standard(foreign.getObjectProperty(name)));
    }
    return copy;
  }

  /** Brokers keep properties of other types than the standard's. Those become strings. */
  private static Object standard(Object value) {
    if (value instanceof byte[] bytes) {
      return Base64.getEncoder().encodeToString(bytes);
    }
    return Conversions.isPropertyValue(value) ? value : value.toString();
  }

  private static JmsqMessage copyBody(Message foreign) throws JMSException {
    if (foreign instanceof TextMessage text) {
      return new JmsqTextMessage(text.getText());
    }
    if (foreign instanceof ObjectMessage object) {
      JmsqObjectMessage copy = new JmsqObjectMessage();
      copy.setObject(object.getObject());
      return copy;
    }
    if (foreign instanceof MapMessage map) {
      JmsqMapMessage copy = new JmsqMapMessage();
      for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
        String name = (String) names.nextElement();
        copy.setObject(name, map.getObject(name));
      }
      return copy;
    }
    if (foreign instanceof BytesMessage bytes) {
      return copyBytes(bytes);
    }
    return foreign instanceof StreamMessage stream ? copyStream(stream) : new JmsqMessage();
  }

  private static JmsqMessage copyBytes(BytesMessage foreign) throws JMSException {
    JmsqBytesMessage copy = new JmsqBytesMessage();
    byte[] buffer = new byte[8192];
    foreign.reset();
    for (int count = foreign.readBytes(buffer); count > 0; count = foreign.readBytes(buffer)) {
      copy.writeBytes(buffer, 0, count);
    }
    return copy;
  }

  private static JmsqMessage copyStream(StreamMessage foreign) throws JMSException {
    JmsqStreamMessage copy = new JmsqStreamMessage();
    foreign.reset();
    try {
      while (true) {
        copy.writeObject(foreign.readObject());
      }
    } catch (MessageEOFException end) {
      return copy;
    }
  }
}
