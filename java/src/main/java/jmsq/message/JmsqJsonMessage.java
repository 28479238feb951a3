package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.Serializable;

/**
 * JSON that SQL sent as an object. It is a TextMessage too, since that is what JSON converters
 * take, and either way its body is the JSON as a String. For one thread at a time.
 */
public final class JmsqJsonMessage extends JmsqTextMessage implements ObjectMessage {
  private boolean cleared;

  JmsqJsonMessage(String json) {
    super(json);
  }

  /** Whether the body is still the JSON that came. */
  boolean isJson() {
    return !cleared;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    cleared = true;
  }

  @Override
  public Serializable getObject() {
    return getText();
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    checkWritable();
    if (object != null && !(object instanceof String)) {
      throw new MessageFormatException(
          "This message came as JSON, and holds only a String. Create an ObjectMessage.");
    }
    setText((String) object);
  }
}
