package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;

/** A string, stored as text. For one thread at a time. */
public class JmsqTextMessage extends JmsqMessage implements TextMessage {
  private String text;

  public JmsqTextMessage(String text) {
    this.text = text;
  }

  @Override
  Object body() {
    return text;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    text = null;
  }

  @Override
  public String getText() {
    return text;
  }

  @Override
  public void setText(String text) throws JMSException {
    checkWritable();
    this.text = text;
  }
}
